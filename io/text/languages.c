/* The function words of each language: determiners, pronouns, question words, auxiliaries and
 * modals, prepositions, conjunctions, and adverbs of degree, time and place, roughly in that order,
 * with what an apostrophe or ICU's dictionary leaves of them. Nouns and verbs of any substance are
 * left for --max-df. */
#include "io/text/languages.h"

// clang-format off
const language languages[LANGUAGE_COUNT] = {
    {"english",
     "the of and to in is that it for with as was on be by this are from not or which have you "
     "at an but they has",
     "these those some any no each every either neither both all another other others such "
     "same own several few fewer many much more most less least enough one two three me my "
     "mine myself we us our ours ourselves your yours yourself yourselves he him his himself "
     "she her hers herself its itself them their theirs themselves oneself none someone "
     "somebody something anyone anybody anything everyone everybody everything nobody nothing "
     "who whom whose what when where why how whoever whichever whatever whenever wherever "
     "whether whereby wherein whereas am were been being had having do does did doing done "
     "will would shall should can cannot could may might must ought become becomes became get "
     "gets got ll re ve don doesn didn isn aren wasn weren hasn haven hadn wouldn shouldn "
     "couldn mustn needn shan ain about above across after against along amid among amongst "
     "around before behind below beneath beside besides between beyond despite down during "
     "except inside into off onto out outside over per since than through throughout till "
     "toward towards under unlike until unto up upon via within without nor so yet if unless "
     "because although though while whilst then therefore thus hence however moreover "
     "furthermore nevertheless nonetheless meanwhile otherwise instead also yes only just very "
     "too quite rather almost even ever never always often sometimes usually already still "
     "again once now here there thereby therein thereof else elsewhere somewhere anywhere "
     "everywhere nowhere somehow anyway perhaps maybe indeed really especially mostly together "
     "away etc eg ie vs et al"},
    {"french",
     "le la les de des du un une et est en que qui dans pour pas sur au il ne ce avec sont "
     "vous nous elle je qu mais cette aux ou",
     "ces cet ceci cela ça celui celle ceux celles ci là mon ma mes ton ta tes son sa ses "
     "notre nos votre vos leur leurs mien tien sien nôtre vôtre tout toute tous toutes chaque "
     "chacun chacune aucun aucune autre autres même mêmes tel telle tels telles quelque "
     "quelques plusieurs certain certaine certains certaines tu ils elles on me te se moi toi "
     "soi lui eux rien quelqu quoi dont où quel quelle quels quelles lequel laquelle lesquels "
     "lesquelles auquel duquel quand comment pourquoi combien être suis es sommes êtes étais "
     "était étions étiez étaient été étant serai seras sera serons serez seront serais serait "
     "seraient sois soit soyez soient fut furent avoir ai as avons avez ont avais avait avions "
     "aviez avaient eu eut ayant aurai aura aurons aurez auront aurais aurait auraient aie ait "
     "aient faire fais fait faites font peux peut pouvons pouvez peuvent pourra pourrait pu "
     "dois doit devons devez doivent devrait faut vais va vont après avant chez contre depuis "
     "dès devant derrière durant entre envers hors jusqu jusque lors malgré par parmi pendant "
     "près sans sauf selon sous vers via voici voilà car or ni donc si sinon comme parce "
     "puisque puisqu lorsque lorsqu quoique afin tandis alors ainsi cependant pourtant "
     "toutefois néanmoins puis ensuite enfin non oui plus moins très trop peu beaucoup assez "
     "tant autant aussi également bien encore déjà toujours jamais souvent parfois ici "
     "maintenant seulement surtout presque plutôt vraiment deux trois etc"},
    {"german",
     "der das und ist nicht ein eine zu mit sich auf für von dem den im es sie ich auch wird "
     "werden sind oder wie dass aus einen",
     "die des einem einer eines kein keine keinen keinem keiner keines dies diese dieser "
     "dieses diesem diesen jene jener jenes jenem jenen jede jeder jedes jedem jeden all alle "
     "aller alles allem allen andere anderer anderes anderem anderen einige einiger einigen "
     "manche mancher solche solcher solchen beide beiden viel viele vielen mehr mehrere "
     "meisten wenig wenige weniger du er wir ihr mich dich ihn uns euch mir dir ihm ihnen man "
     "mein meine meiner meinem meinen meines dein deine deiner deinem deinen sein seine seiner "
     "seinem seinen seines ihre ihrer ihrem ihren ihres unser unsere unserer unserem unseren "
     "euer eure selbst etwas nichts jemand niemand dessen deren denen wer wen wem was wo wann "
     "warum welche welcher welches welchem welchen wobei woher wohin bin bist seid war warst "
     "waren wäre wären sei seien gewesen haben habe hab hast hat habt hatte hatten hätte "
     "hätten gehabt werde wirst werdet wurde wurden würde würden worden geworden können kann "
     "kannst könnt konnte konnten könnte könnten müssen muss musst musste mussten müsste "
     "sollen soll sollst sollte sollten wollen will willst wollte wollten dürfen darf durfte "
     "mag möchte möchten lassen lässt gibt ab am an ans außer bei beim bis durch gegen hinter "
     "in ins innerhalb nach neben ohne seit statt trotz über um unter vom vor während wegen "
     "zum zur zwischen aber als also bevor bzw da damit denn doch falls indem jedoch nachdem "
     "ob obwohl sodass sondern sowie sowohl weder weil wenn entweder dabei dadurch dafür "
     "dagegen daher danach dann daran darauf daraus darin darüber darum davon dazu deshalb "
     "außerdem ja nein nur noch schon sehr so immer nie oft hier dort jetzt nun mal einmal "
     "wieder bereits eben etwa fast ganz gar her hin je sogar sonst vielleicht wohl zwar "
     "eigentlich zwei drei usw"},
    {"spanish",
     "el la los las de del en que un una es por con para se no su al lo como más pero sus está "
     "este esta",
     "unos unas estos estas esto ese esa esos esas eso aquel aquella aquellos aquellas aquello "
     "éste ésta mi mis tu tus nuestro nuestra nuestros nuestras vuestro vuestra mío tuyo suyo "
     "suya todo toda todos todas cada otro otra otros otras mismo misma mismos mismas algún "
     "alguno alguna algunos algunas ningún ninguno ninguna cualquier varios varias ambos tal "
     "tales mucho mucha muchos muchas poco poca pocos pocas tanto tanta tantos uno dos tres yo "
     "tú él ella ello ellos ellas nosotros vosotros usted ustedes me te le les nos os mí ti sí "
     "algo nada alguien nadie qué quien quién quienes cual cuál cuales cuyo cuya cuando cuándo "
     "donde dónde cómo cuanto cuánto ser soy eres somos son era eras éramos eran fue fui "
     "fueron fuera sea sean será serán sería sido siendo estar estoy estás estamos están "
     "estaba estaban estuvo esté haber he has ha hemos han hay había habían hubo habrá habría "
     "haya hubiera tener tengo tienes tiene tenemos tienen tenía puede pueden puedo puedes "
     "podemos podría debe deben hace hacer va van ante bajo contra desde durante entre hacia "
     "hasta mediante según sin sobre tras antes después dentro ni sino si porque pues aunque "
     "mientras entonces luego además embargo muy menos tan también tampoco ya aún aun todavía "
     "siempre nunca aquí allí ahí ahora así bien solo sólo mas casi etc"},
    {"portuguese",
     "de do da dos das em um uma não que os as para com no na por se ao são mais como mas você "
     "seu sua",
     "uns umas aos às nos nas num numa pelo pela pelos pelas este esta estes estas isto esse "
     "essa esses essas isso aquele aquela aqueles aquelas aquilo deste desta desse dessa disso "
     "neste nesta nesse nessa meu minha meus minhas teu tua teus tuas seus suas nosso nossa "
     "nossos nossas dele dela deles delas todo toda todos todas tudo cada outro outra outros "
     "outras mesmo mesma mesmos algum alguma alguns algumas nenhum nenhuma qualquer vários "
     "várias ambos tal tais muito muita muitos muitas pouco poucos tanto dois duas três eu tu "
     "ele ela nós vós eles elas vocês me te lhe lhes vos lo la los las mim ti si algo nada "
     "alguém ninguém quem qual quais cujo cuja quando onde quanto ser sou és somos era eram "
     "foi fui foram fosse for seja sejam será serão seria sido sendo estar estou está estamos "
     "estão estava estavam esteve ter tenho tem têm temos tinha tinham teve tenha terá há "
     "havia houve pode podem posso poderia deve devem faz fazer vai vão vou ante após até "
     "contra desde durante entre perante pra sem sob sobre antes depois dentro através ou nem "
     "porém porque pois embora enquanto então portanto contudo além sim menos tão também já "
     "ainda sempre nunca aqui ali aí lá agora assim bem só apenas quase etc"},
    {"italian",
     "il lo la gli le di del della che un una per non con in si da sono nel dei delle alla "
     "anche più ma",
     "uno dello degli dell al allo ai agli alle all dal dallo dalla dai dagli dalle dall nello "
     "nella nei negli nelle nell sul sullo sulla sui sugli sulle sull col questo questa questi "
     "queste quest quello quella quelli quelle quel quei quell ciò mio mia miei mie tuo tua "
     "tuoi tue suo sua suoi sue nostro nostra nostri nostre vostro vostra vostri loro proprio "
     "propria tutto tutta tutti tutte ogni ciascun altro altra altri altre stesso stessa "
     "stessi alcuni alcune qualche qualsiasi nessun nessuno nessuna tale tali molto molta "
     "molti molte poco pochi tanto tanti troppo due tre io tu lui lei egli esso essa essi esse "
     "noi voi mi ti ci vi ne li me te sé ce qualcosa qualcuno niente nulla chi cui quale quali "
     "quando dove come perché perche quanto essere sei siamo siete ero era erano fu furono sia "
     "siano sarà saranno sarebbe fosse stata stati state stare sto sta stanno viene vengono "
     "avere aver ho hai ha abbiamo avete hanno avevo aveva avevano avrà avrebbe abbia avuto "
     "può puo possono posso potrebbe deve devono fare fa fanno ad su tra fra senza sopra sotto "
     "dopo prima durante contro verso presso dentro fuori oltre tramite fino ed od oppure né "
     "se però pero quindi dunque mentre poiché infatti invece inoltre allora poi cioè sì no "
     "piu meno già ancora sempre mai spesso qui qua lì là ora adesso così cosi solo soltanto "
     "quasi pure po cio gia ecco ecc"},
    {"dutch",
     "de het een van en is dat op te in niet zijn voor met die er aan ook als wordt worden ik "
     "je naar om bij",
     "dit deze zulke elk elke ieder iedere alle alles al ander andere geen enkele sommige "
     "beide veel meer meeste weinig zelf dezelfde hetzelfde één twee drie jij hij zij ze we "
     "wij jullie me mij jou hem haar ons hen hun mijn jouw uw onze zich men iets niets iemand "
     "niemand iedereen wie wat waar wanneer waarom hoe welk welke waarin waarop waarvan "
     "waarbij waarmee ben bent was waren geweest hebben heb hebt heeft had hadden gehad word "
     "werd werden geworden zullen zal zult zou zouden kunnen kan kun kunt kon konden moeten "
     "moet moest mogen mag mocht willen wil wilt wilde doen doet gaan gaat achter binnen boven "
     "buiten door na naast onder over per rond sinds tegen tijdens tot tussen uit vanaf vanuit "
     "via volgens zonder ten ter der des of maar want dus omdat doordat zodat terwijl hoewel "
     "indien toen nadat voordat totdat dan zoals echter toch daar daarom daarna daarbij "
     "daarvan daarmee erg zeer zo nog reeds altijd nooit vaak soms hier nu weer alleen slechts "
     "ja nee wel even eens heel af toe mee enz"},
    {"polish",
     "nie się na do to że jest jak po co ale od za tak przez czy dla lub oraz tylko może są "
     "jego być",
     "ten ta te tego tej temu tym tą tę ci tych tymi taki taka takie takiego takiej takim "
     "takich sam sama samo sami samego mój moja moje mojego mojej moim moich twój twoja twoje "
     "swój swoja swoje swojego swojej swoim swoją swoich swego swej swe swych swym nasz nasza "
     "nasze naszego naszej naszym naszych wasz każdy każda każde każdego każdej każdym wszyscy "
     "wszystko wszystkie wszystkich wszystkiego inny inna inne innego innej innym innych żaden "
     "żadnych jakiś jakieś niektóre kilka wiele wielu jeden jedna jedno jednego jednej jednym "
     "dwa dwie dwóch trzy ja ty on ona ono my wy oni one mnie mi mną ciebie cię tobie tobą go "
     "niego jemu mu niemu nim jej niej ją nią je nas nam nami was wam ich nich im nimi siebie "
     "sobie sobą coś ktoś nic nikt niczego kto kogo komu kim czego czemu czym który która "
     "które którego której któremu którym którą którzy których którymi jaki jaka jakie jakim "
     "gdzie kiedy dlaczego skąd ile jestem jesteś jesteśmy był była było byli były byłem byłby "
     "będę będziesz będzie będziemy będą bądź mieć mam masz ma mamy mają miał miała miało mogę "
     "możesz możemy mogą mógł można musi muszą trzeba należy powinien powinna powinno zostać "
     "został została zostało zostały zostanie zostaną bez dzięki ku między nad około pod "
     "podczas poza przed przy przeciw we według wobec wśród ze aby albo ani aż bo bowiem by "
     "choć chociaż czyli dlatego gdy gdyby gdyż iż jako jakby jednak jeśli jeżeli lecz "
     "natomiast niż ponieważ więc zaś żeby niech bardzo bardziej więcej mniej już jeszcze też "
     "także również nawet właśnie zawsze nigdy często czasem teraz wtedy potem tu tutaj tam no "
     "np itd itp sie moze byc juz tez cos ktos jesli wiec ktory ktora ktore bedzie byl bylo "
     "mozna"},
    {"russian",
     "не на что это как по из но то для он за от же все так его или если бы только есть вы",
     "этот эта эти этого этой этому этом этим эту этих этими тот та те того той тому том тем "
     "ту тех такой такая такое такие такого таких таким сам сама само сами самый самое самые "
     "мой моя моё мое мои моей моего твой твоя свой своя своё свое свои своего своей своему "
     "своём своем своим свою своих наш наша наше наши нашей нашего наших ваш ваша ваше ваши "
     "вашей вашего весь вся всё всего всей всему всем всю всех всеми каждый каждая каждое "
     "каждого другой другая другое другие другого других любой некоторые несколько много мало "
     "один одна одно одного одной одну два две три ты она оно мы они меня мне мной тебя тебе "
     "тобой него ему нему им ним нём нем её ее неё нее ей ней нас нам нами вас вам вами их них "
     "ими ними себя себе собой ничего ничто никто нибудь либо кто кого кому кем чего чему чем "
     "чём какой какая какие который которая которое которые которого которой котором которому "
     "которым которую которых где куда откуда когда почему зачем сколько быть был была было "
     "были буду будешь будет будем будете будут будь является являются может могут можно "
     "можете мог нельзя надо нужно должен должна должно должны без во возле вокруг до ко кроме "
     "между над об около перед под после при про против ради со среди через да ни чтобы чтоб "
     "потому поэтому хотя пока однако зато ведь будто тоже также причём ли разве пусть нет вот "
     "ну лишь даже уже уж ещё еще очень более больше менее меньше слишком почти совсем всегда "
     "никогда иногда часто теперь сейчас тогда потом затем здесь тут там опять снова именно "
     "просто например"},
    {"chinese",
     "的 是 了 在 和 不 有 我 也 就 都 这 這 而 我们 我們 可以 一个 一個 没有 沒有",
     "之 地 得 着 著 过 過 吗 嗎 呢 吧 啊 呀 嘛 么 麼 所 者 等 们 們 矣 乎 焉 哉 "
     "兮 曰 彼 既 尔 爾 汝 予 斯 夫 维 維 莫 勿 岂 豈 不如 你 您 他 她 它 吾 其 此 "
     "那 该 該 各 每 某 本 自 己 你们 你們 他们 他們 她们 她們 它们 它們 自己 大家 我的 "
     "你的 您的 他的 她的 它的 其他 其它 其中 这个 這個 那个 那個 这些 這些 那些 这样 這樣 "
     "那样 那樣 这种 這種 这里 這裡 那里 那裡 这么 這麼 那么 那麼 这是 這是 每个 每個 某些 "
     "所有 任何 一些 有些 一切 许多 許多 很多 一种 一種 一样 一樣 两个 兩個 多个 多個 一 "
     "二 三 两 兩 几 幾 个 個 些 种 種 第 多 谁 誰 何 哪 什么 什麼 怎么 怎麼 怎样 "
     "怎樣 如何 为什么 為什麼 为 為 会 會 能 可 要 应 應 须 須 需 能够 能夠 可能 应该 "
     "應該 应当 必须 必須 需要 不是 就是 都是 也是 还是 還是 只是 的是 是一 是在 不会 不會 "
     "不能 不要 不可 将会 將會 只有 还有 還有 也有 都有 有一 是否 于 於 从 從 对 對 向 "
     "往 把 被 让 讓 给 給 跟 同 与 與 以 由 用 到 至 比 按 当 當 将 將 使 来 來 "
     "去 上 下 中 里 裡 内 內 外 前 后 後 时 時 中的 上的 下的 关于 關於 对于 對於 "
     "由于 由於 通过 通過 根据 根據 为了 為了 作为 作為 除了 之后 之後 之前 之间 之間 以后 "
     "以後 以前 以上 以下 用于 用於 用来 用來 时候 時候 的话 的話 及 或 且 并 並 但 却 "
     "卻 则 則 若 如 因 故 即 乃 亦 虽 雖 以及 或者 或是 而且 并且 並且 但是 可是 不过 "
     "不過 然而 而是 因为 因為 所以 因此 如果 虽然 雖然 即使 只要 然后 然後 于是 於是 以便 "
     "例如 比如 此外 另外 没 沒 无 無 未 非 别 別 很 太 最 更 较 較 还 還 又 再 才 "
     "只 仅 僅 已 曾 正 便 皆 非常 已经 已經 正在 一直 总是 總是 仍然 甚至 同时 同時 "
     "现在 現在 一定"},
    {"japanese",
     "する ます です から など こと この ない いる ある れる として",
     "これ それ あれ その あの どの ここ そこ どこ これら それら もの ため よう とき ところ "
     "ほど だけ まで より ので のに でも では には とは への について によって による により "
     "において に対して という といった して した され された される ており てい てく ていま "
     "しま しな でき できる あり ありま なる なり なっ なら なく なか ませ ましょう まし "
     "でし でしょう だっ った って られ られる せん くだ さい ください また および または "
     "しかし そして ただし つまり さらに すべて とても もう まだ 私 僕 彼 彼女 我々 何 的 "
     "等 中 上 他 方 的な"},
    {"thai",
     "ที่ และ ของ ใน เป็น การ มี ได้ ให้ ไม่ ว่า จะ",
     "ความ นี้ นั้น ซึ่ง กับ แต่ หรือ จาก โดย เพื่อ ถ้า หาก เมื่อ เพราะ จึง ก็ แล้ว ยัง อยู่ "
     "คือ ไป มา ด้วย ต่อ ถึง ตาม แก่ บน กัน อย่าง ทั้ง ทุก บาง อื่น อีก มาก กว่า เคย กำลัง "
     "ต้อง อาจ ควร ถูก ฉัน ผม เรา เขา เธอ คุณ มัน อะไร ใคร ไหน ครับ ค่ะ นะ"},
};
// clang-format on
